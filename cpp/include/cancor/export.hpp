#pragma once

// Only the shared library exports names; the Python modules link the core in and hide it.
#if defined(CANCOR_STATIC)
#define CANCOR_API
#elif defined(_WIN32) && defined(CANCOR_BUILDING)
#define CANCOR_API __declspec(dllexport)
#elif defined(_WIN32)
#define CANCOR_API __declspec(dllimport)
#else
#define CANCOR_API __attribute__((visibility("default")))
#endif
