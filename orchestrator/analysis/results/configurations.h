// A sweep's trials one after another, and the same with their repeats folded together.
#pragma once

#include "orchestrator/plan/repeats.h"
#include "orchestrator/spec/sweep/sweep.h"

namespace trawl::analysis {

// Visits every one. It may be called several times, so that they need not be held in memory.
template <typename Item>
using Source = std::function<void(const std::function<void(const Item&)>&)>;
using TrialSource = Source<store::Trial>;

template <typename Item>
Source<Item> source_of(std::vector<Item> items) {
  return [held = std::make_shared<const std::vector<Item>>(std::move(items))](const auto& visit) {
    for (const Item& item : *held) visit(item);
  };
}

// The database must outlive this.
TrialSource trials_of(const store::Database& database, const spec::Sweep& sweep);

// Each configuration of each stage, judged by that stage's objective. Profiled trials are left out.
Source<plan::Configuration> configurations_of(TrialSource trials, const spec::Sweep& sweep = {});

// One that cannot win is slower than any that can.
bool is_faster(const plan::Configuration& one, const plan::Configuration& other);

// The parameters as they were run, the variables, and the resources that can change a rate.
Settings settings_of(const store::Trial& trial);

// The same for people to read, without the counts that go without saying.
Settings stated_settings_of(const store::Trial& trial);

}  // namespace trawl::analysis
