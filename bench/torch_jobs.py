"""The benchmark's PyTorch jobs.

A job is built on the CPU, which may happen while another is timed, and then placed on the device.
No job branches on a value from the device: without launches such values are garbage.
"""

import hashlib
import itertools
import math
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor, nn

from bench.catalog import DECODE_WINDOW, PROMPT_LENGTHS
from examples import train

Transform = Callable[[Any], Any]


def digest(tensors: Iterable[Tensor]) -> str:
    """A hash of every bit. Infinities and NaNs are refused, as they would hide a difference."""
    hashed = hashlib.sha256()
    for tensor in tensors:
        host = tensor.detach().cpu().contiguous().view(-1)
        if not math.isfinite(host.sum(dtype=torch.float32)):
            raise ArithmeticError("the result is not finite")
        hashed.update(host.view(torch.uint8).numpy().data)
    return hashed.hexdigest()[:16]


class Job(ABC):
    @abstractmethod
    def place(self, device: str, transform: Transform, capturable: bool) -> None:
        """Move to the device, and pass what can be compiled through `transform`."""

    @abstractmethod
    def launch(self) -> Tensor:
        """The part of a step that a hand-written graph can replace."""

    def finish(self, result: Tensor) -> None:  # noqa: B027
        """The rest of the step."""

    @abstractmethod
    def state(self) -> Iterable[Tensor]:
        """Tensors that depend on every step so far."""


def swing(angle: Tensor, speed: Tensor) -> tuple[Tensor, Tensor]:
    for _ in range(100):
        speed = speed - 0.01 * torch.sin(angle)
        angle = angle + 0.01 * speed
    return angle, speed


class Pointwise(Job):
    def place(self, device: str, transform: Transform, capturable: bool) -> None:
        self.pendulums = torch.rand(2, 4096).to(device)
        self.swing = transform(swing)

    def launch(self) -> Tensor:
        return torch.stack(self.swing(*self.pendulums), out=self.pendulums)

    def state(self) -> Iterable[Tensor]:
        return [self.pendulums]


class Choosing(Job):
    """A job whose every step ends with the host reading a choice."""

    def __init__(self) -> None:
        self.choices = 0

    def finish(self, result: Tensor) -> None:
        self.choices = hash((self.choices, result.item()))


class Policy(Choosing):
    def place(self, device: str, transform: Transform, capturable: bool) -> None:
        layers = [nn.Linear(64, 256), nn.Tanh(), nn.Linear(256, 256), nn.Tanh(), nn.Linear(256, 64)]
        self.model = transform(nn.Sequential(*layers).requires_grad_(False).to(device))
        self.world = torch.rand(1, 64).to(device)

    def launch(self) -> Tensor:
        scores = self.model(self.world)
        self.world.add_(scores).frac_()
        return scores.argmax()

    def state(self) -> Iterable[Tensor]:
        return [self.world, torch.tensor(self.choices)]


def make_gpt2() -> Any:
    from transformers import GPT2Config, GPT2LMHeadModel

    return GPT2LMHeadModel(GPT2Config()).half().eval().requires_grad_(False)


class Gpt2Decode(Choosing):
    """A step is a token. The cache goes back to the prompt after each window of them."""

    PROMPT = 16

    def __init__(self) -> None:
        super().__init__()
        self.model = make_gpt2()

    def place(self, device: str, transform: Transform, capturable: bool) -> None:
        prompt = torch.randint(self.model.config.vocab_size, (1, self.PROMPT)).to(device)
        self.cache = self.model.to(device)(prompt, use_cache=True).past_key_values
        self.token = prompt[:, -1:]

    def launch(self) -> Tensor:
        if self.cache.get_seq_length() == self.PROMPT + DECODE_WINDOW:
            self.cache.crop(-DECODE_WINDOW)
        self.logits = self.model(self.token, past_key_values=self.cache, use_cache=True).logits
        self.token = self.logits.argmax(-1)
        return self.token

    def state(self) -> Iterable[Tensor]:
        return [self.logits, torch.tensor(self.choices)]


class Gpt2Shapes(Choosing):
    """A step is a forward pass, with another batch size and length than the 6,143 before."""

    MOST_SEQUENCES, LONGEST = 16, 384

    def __init__(self) -> None:
        super().__init__()
        self.model = make_gpt2()
        shapes = [(b + 1, n + 1) for b in range(self.MOST_SEQUENCES) for n in range(self.LONGEST)]
        random.Random(0).shuffle(shapes)
        self.shapes = itertools.cycle(shapes)

    def place(self, device: str, transform: Transform, capturable: bool) -> None:
        # Or most of the time would go to cuDNN's plan for each new shape.
        torch.backends.cuda.enable_cudnn_sdp(False)
        self.model.to(device)
        self.text = torch.randint(1000, (self.MOST_SEQUENCES, self.LONGEST)).to(device)

    def launch(self) -> Tensor:
        sequences, length = next(self.shapes)
        tokens = self.text[:sequences, :length].contiguous()
        self.logits = self.model(tokens, use_cache=False, logits_to_keep=1).logits
        return self.logits.argmax()

    def state(self) -> Iterable[Tensor]:
        return [self.logits, torch.tensor(self.choices)]


class LlamaGenerate(Job):
    """A step is a call of `generate`, with a prompt of another length than the last."""

    NEW_TOKENS = 8

    def __init__(self) -> None:
        from transformers import LlamaConfig, LlamaForCausalLM

        sizes = {"hidden_size": 1024, "intermediate_size": 2816, "num_hidden_layers": 8}
        config = LlamaConfig(num_attention_heads=16, num_key_value_heads=4, **sizes)
        self.model: Any = LlamaForCausalLM(config)
        self.model.bfloat16().eval().requires_grad_(False)
        # With no token that ends a text, the work does not depend on what the device computes.
        self.model.generation_config.eos_token_id = None

    def place(self, device: str, transform: Transform, capturable: bool) -> None:
        self.model.to(device)
        self.text = torch.randint(1000, (1, max(PROMPT_LENGTHS))).to(device)
        self.lengths = itertools.cycle(PROMPT_LENGTHS)

    def launch(self) -> Tensor:
        prompt = self.text[:, -next(self.lengths) :]
        mask = torch.ones_like(prompt)
        tokens = self.model.generate(prompt, attention_mask=mask, max_new_tokens=self.NEW_TOKENS)
        self.text = torch.cat([self.text[:, self.NEW_TOKENS :], tokens[:, -self.NEW_TOKENS :]], 1)
        return self.text

    def state(self) -> Iterable[Tensor]:
        return [self.text]


class Training(Job):
    """Training on one batch, under bf16 autocast."""

    def __init__(self, model: nn.Module, *batch: Tensor) -> None:
        self.model = model
        self.batch = batch

    @abstractmethod
    def loss(self, *batch: Tensor) -> Tensor: ...

    def make_optimizer(self, capturable: bool) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.model.parameters(), lr=1e-4, capturable=capturable)

    def place(self, device: str, transform: Transform, capturable: bool) -> None:
        self.device = device
        self.forward = transform(self.model.to(device).train())
        self.batch = tuple(tensor.to(device) for tensor in self.batch)
        self.optimizer = self.make_optimizer(capturable)

    def launch(self) -> Tensor:
        self.optimizer.zero_grad()
        with torch.autocast(self.device, dtype=torch.bfloat16):
            loss = self.loss(*self.batch)
        torch.autograd.backward(loss)
        self.optimizer.step()
        return loss.detach()

    def state(self) -> Iterable[Tensor]:
        return list(self.model.parameters())


class Mlp(Training):
    def __init__(self) -> None:
        super().__init__(train.make_model(), *torch.randn(2, train.BATCH, train.WIDTH))

    def loss(self, *batch: Tensor) -> Tensor:
        inputs, targets = batch
        return nn.functional.mse_loss(self.forward(inputs), targets)


class MlpPrefetch(Mlp):
    """Each batch is uploaded from pinned memory on a stream of its own, during the step before."""

    def place(self, device: str, transform: Transform, capturable: bool) -> None:
        self.pinned = [tensor.pin_memory() for tensor in self.batch]
        self.uploads = torch.cuda.Stream()
        super().place(device, transform, capturable)
        self.prefetch()

    def prefetch(self) -> None:
        with torch.cuda.stream(self.uploads):
            self.next = tuple(tensor.to(self.device, non_blocking=True) for tensor in self.pinned)

    def launch(self) -> Tensor:
        torch.cuda.current_stream().wait_stream(self.uploads)
        self.batch = self.next
        for tensor in self.batch:
            tensor.record_stream(torch.cuda.current_stream())
        self.prefetch()
        return super().launch()


class TorchThreads(Job):
    """Two threads each run a network's forward pass, on a stream of their own."""

    PASSES = 10

    def place(self, device: str, transform: Transform, capturable: bool) -> None:
        self.model = train.make_model().requires_grad_(False).to(device)
        self.inputs = [torch.randn(train.BATCH, train.WIDTH).to(device) for _ in range(2)]
        self.streams = [torch.cuda.Stream() for _ in self.inputs]
        self.threads = [ThreadPoolExecutor(1) for _ in self.inputs]
        torch.cuda.synchronize()

    def serve(self, index: int) -> None:
        with torch.cuda.stream(self.streams[index]):
            for _ in range(self.PASSES):
                self.inputs[index].copy_(self.model(self.inputs[index]))
        self.streams[index].synchronize()

    def launch(self) -> Tensor:
        for served in [thread.submit(self.serve, i) for i, thread in enumerate(self.threads)]:
            served.result()
        return self.inputs[0]

    def state(self) -> Iterable[Tensor]:
        return self.inputs


class Resnet50(Training):
    def __init__(self, batch: int = 32) -> None:
        from torchvision.models import resnet50

        model = resnet50().to(memory_format=torch.channels_last)
        images = torch.randn(batch, 3, 224, 224).to(memory_format=torch.channels_last)
        super().__init__(model, images, torch.randint(1000, (batch,)))

    def make_optimizer(self, capturable: bool) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.model.parameters(), lr=1e-3, momentum=0.9)

    def loss(self, *batch: Tensor) -> Tensor:
        images, labels = batch
        return nn.functional.cross_entropy(self.forward(images), labels)


class Resnet50Logged(Resnet50):
    """The GPU is about as slow as the host, and runs dry when each step's loss is read."""

    def __init__(self) -> None:
        super().__init__(batch=64)

    def finish(self, result: Tensor) -> None:
        result.item()


class LayoutLm(Training):
    def __init__(self, sequences: int = 4, length: int = 128, layers: int = 12) -> None:
        from transformers import LayoutLMConfig, LayoutLMForMaskedLM

        config = LayoutLMConfig(num_hidden_layers=layers)
        tokens = torch.randint(config.vocab_size, (sequences, length))
        boxes = torch.randint(1000, (sequences, length, 4)).sort().values
        super().__init__(LayoutLMForMaskedLM(config), tokens, boxes, torch.ones_like(tokens))

    def loss(self, *batch: Tensor) -> Tensor:
        tokens, boxes, mask = batch
        return self.forward(input_ids=tokens, bbox=boxes, attention_mask=mask, labels=tokens).loss


BUILDERS: dict[str, Callable[[], Job]] = {
    "pointwise": Pointwise,
    "policy": Policy,
    "mlp": Mlp,
    "mlp_async_alloc": Mlp,
    "mlp_prefetch": MlpPrefetch,
    "resnet50": Resnet50,
    "resnet50_small": lambda: Resnet50(batch=16),
    "resnet50_logged": Resnet50Logged,
    "layoutlm": LayoutLm,
    "layoutlm_big": lambda: LayoutLm(sequences=16, length=512),
    "gpt2_decode": Gpt2Decode,
    "gpt2_shapes": Gpt2Shapes,
    "llama_generate": LlamaGenerate,
    "torch_threads": TorchThreads,
}
