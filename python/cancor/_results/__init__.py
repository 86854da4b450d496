"""What a fit returns: its records, views, tests, reports and saved form."""
