"""Train on one domain of the bundled dataset, and try the result.

python examples/train.py runs/hotel
accelerate launch --config_file examples/accelerate/multi_gpu.yaml examples/train.py runs/hotel
"""

import sys

from accelerate import PartialState
from transformers import pipeline

from dtsa_coref.training.run import train
from dtsa_coref.training.settings import TrainingSettings

if __name__ == "__main__":
    folder = sys.argv[1] if sys.argv[1:] else "runs/hotel"
    summary = train(TrainingSettings(output_dir=folder, dataset=["hotel"]))
    if PartialState().is_main_process:
        print(f"Strict F1 on validation: {summary['validation']['strict_f1']:.3f}")
        analyze = pipeline("target-sentiment", model=folder)
        print(analyze("The room was quiet, but the shower barely worked.")["targets"])
