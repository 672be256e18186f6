#!/bin/bash
#SBATCH --cpus-per-task=2
#SBATCH --time=1:00:00

python train.py
