"""Watch a run in TensorBoard: pip install tensorboard; python tensorboard_log.py; tensorboard --logdir boards"""

from torch.utils.tensorboard import SummaryWriter

import hyperprism

with SummaryWriter("boards/adhoc50") as board:

    def log(metrics):
        for name, value in metrics.items():
            board.add_scalar(name, value, metrics["round"])

    hyperprism.run("adhoc50", {"rounds": 20}, callback=log)
