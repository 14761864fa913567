#!/bin/bash -l
#SBATCH --nodes 2
#SBATCH -n3
. ./probes.sh

variables
layout ""
