from pathlib import Path

import lightning
import torch
from torch import nn


class Autoencoder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(16, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 16))

    def training_step(self, batch, index):
        return nn.functional.mse_loss(self.layers(batch), batch)

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), lr=0.01)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)]


lightning.seed_everything(0)
last = Path("checkpoints/last.ckpt")
saves = lightning.pytorch.callbacks.ModelCheckpoint(last.parent, save_last=True)
trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=3, logger=False, callbacks=[saves])
batches = torch.utils.data.DataLoader(torch.randn(64, 16), batch_size=8)
trainer.fit(Autoencoder(), batches, ckpt_path=last if last.exists() else None)
