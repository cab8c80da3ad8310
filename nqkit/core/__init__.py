"""What every topic shares: the trainer, layers, input validation and the choice of device."""

from nqkit.core.device import choose_device
from nqkit.core.layers import mlp
from nqkit.core.replication import Fit, Replication, Training
from nqkit.core.trainer import train

__all__ = ["Fit", "Replication", "Training", "choose_device", "mlp", "train"]
