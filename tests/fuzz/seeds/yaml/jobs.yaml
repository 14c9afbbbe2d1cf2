cache: 48 GiB
bandwidth: 500 MB/s
slots: 4
jobs:
  unpack:
    command: tar xf images.tar >unpack.log
    profile: .
  resnet:
    command: [python, train.py, resnet]
    profile: .
    needs: [unpack]
    slurm: [--gres=gpu:1, --time=120]
