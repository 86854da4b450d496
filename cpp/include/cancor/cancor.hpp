// Canonical correlation analysis: the whole public interface.
#pragma once

#include "cancor/model.hpp"
#include "cancor/moments.hpp"
#include "cancor/resampling.hpp"
#include "cancor/runtime.hpp"
#include "cancor/similarity.hpp"
