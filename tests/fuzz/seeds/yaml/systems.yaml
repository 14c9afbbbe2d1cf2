stack: lab
systems:
  train:
    description: Nightly training
    devices:
      compute: 1
      gpu: {count: 4, model: GPU-80}
      memory: 128GiB
    failure_domains: together
    rules:
      memory: {min: 2, max: 6, metric: memory_pressure, grow_above: 10%, shrink_below: 1%}
  serve:
    devices: {compute: 1, gpu: 1, drive: 2}
    apart_from: train
