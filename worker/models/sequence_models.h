#pragma once

#include "worker/models/model.h"

namespace trawl::worker {

// Each reads text, and scores the next token at every position; or reads a numeric sequence, and answers at
// its last position.

// A causal Transformer, like GPT-2.
std::shared_ptr<Model> make_gpt(const Blueprint& blueprint);
std::shared_ptr<Model> make_lstm(const Blueprint& blueprint);
// A temporal convolutional network: residual pairs of causal convolutions, ever more dilated.
std::shared_ptr<Model> make_tcn(const Blueprint& blueprint);

}  // namespace trawl::worker
