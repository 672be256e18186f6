# Which loader is fastest on these files? Map-style, iterable, torchdata, WebDataset and Hugging Face datasets.
#   trawl run sweeps/loaders/sweep.yaml --set params.data=/data/imagenet/train
# Each trial takes `images` of them, and first packs them if its loader needs that. With no folder they are generated.
name: loaders

workload:
  command:
    - python
    - compare_loaders.py
    - --loader={{loader}}
    - --data={{data}}
    - --images={{images}}
    - --model={{model}}
    - --image-size={{image_size}}
    - --batch-size={{batch_size}}
    - --workers={{num_workers}}

params: {data: "", images: 2048, model: resnet18, image_size: 224, batch_size: 32}

stages:
  - name: data
    mode: noop
    sweep:
      loader: [map, iterable, torchdata, webdataset, huggingface]
      num_workers: [2, 4, 8]
  - name: gpus
    gpus: [cpu, all]
  - name: tune
    sweep: {batch_size: [32, 64, 128]}
