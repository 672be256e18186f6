#include "worker/train/pipeline.h"

#include <nlohmann/json.hpp>

#include "worker/data/sets/open_dataset.h"
#include "worker/data/sets/synthetic.h"

namespace trawl::worker {

Pipeline::Pipeline(const Settings& settings, const data::SpanHook& on_loader_span,
                   std::shared_ptr<JpegBatchDecoder> decoder)
    : device(settings),
      architecture(resolve_architecture(settings.model)),
      use(choose_optimisations(settings, architecture, device.capabilities())) {
  device.configure(settings, use);
  if (!use.backend.empty()) communicator = join_ranks(use.backend, settings.placement);
  if (settings.mode == Mode::kAllreduce) {
    allreduce = std::make_unique<AllreduceLoad>(settings, *communicator);
    timeline = device.make_timeline(true);
    return;
  }
  if (use.nvjpeg) decoder = open_nvjpeg();
  const bool encoded = decoder != nullptr;
  dataset = data::open_dataset(
      nlohmann::json::parse(settings.dataset_json), nlohmann::json::parse(settings.parameters_json),
      {.uint8 = use.uint8_transfer || encoded, .channels_last = use.channels_last, .encoded = encoded});
  const data::DatasetInfo& info = dataset->info();

  const bool has_model = settings.mode != Mode::kNoop;
  if (has_model) check_fit(architecture, info);
  if (has_model || encoded) {
    feeder = make_batch_feeder({info, settings.batch_size, device.is_gpu(), use, std::move(decoder)});
  }
  if (has_model) trainer = make_trainer(settings, architecture, info, use, *feeder, communicator.get());
  // A request's latency ends when its own answer is there, so inference overlaps nothing.
  timeline = feeder ? device.make_timeline(settings.mode != Mode::kInfer) : make_host_timeline();

  // The model keeps the real data's shape and classes, so that the modes can be compared.
  if (settings.mode == Mode::kSynthetic) noise = data::make_synthetic_dataset(info);
  loader = std::make_unique<data::Loader>(
      noise ? *noise : *dataset,
      data::LoaderOptions{.batch_size = settings.batch_size,
                          .workers = noise ? 0 : settings.num_workers,
                          .prefetch_factor = settings.prefetch_factor,
                          .batches_held = noise ? 1 : 1 + timeline->steps_ahead(),
                          .seed = kSeed,
                          .rank = settings.placement.rank,
                          .ranks = settings.placement.ranks,
                          .allocate = use.pin_memory ? allocate_pinned : data::allocate_on_heap,
                          .on_span = on_loader_span});
  if (noise) feeder->feed(loader->next());
}

}  // namespace trawl::worker
