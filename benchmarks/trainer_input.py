"""Whether the trainer's input pipeline outruns its model."""

import time

import common

from exobeam.configs import load_settings
from exobeam.configs.shard_sets import shard_sets
from exobeam.trainer.data.records import local_data
from exobeam.trainer.optimizers import make_optimizer
from exobeam.trainer.session import open_session

CASES = (
    ("fast", "tess_triage", 300),
    ("fast", "kepler_dr24_subset", 300),
    ("astronet", "kepler_dr24_subset", 8),
)


def measure(preset: str, folder: str, steps: int) -> tuple[float, float]:
    """Examples a second: from the input pipeline alone, and through the model on a batch in memory."""
    import tensorflow as tf

    settings = load_settings(preset)
    with local_data(shard_sets(folder), ("train", "val")) as data:
        session = open_session(settings, data, "")
        learner = session.learner
        optimizer = make_optimizer(settings.training.optimizer, None)
        batches = learner.batches(session.training_data, 0)
        batch = next(iter(batches))
        optimizer.build(learner.trainable_weights)

        @tf.function(autograph=False)
        def step() -> None:
            with tf.GradientTape() as tape:
                loss = learner.training_loss(batch)
            optimizer.apply(tape.gradient(loss, learner.trainable_weights), learner.trainable_weights)

        step()
        began = time.perf_counter()
        batches.take(3000).reduce(0, lambda count, _: count + 1)
        read = time.perf_counter()
        for _ in range(steps):
            step()
        size = settings.training.batch_size
        return 3000 * size / (read - began), steps * size / (time.perf_counter() - read)


def main() -> None:
    print("Examples a second:")
    for preset, name, steps in CASES:
        reading, learning = measure(preset, str(common.data_folder() / "records" / name), steps)
        print(
            f"  {preset} on {name}: input {reading:,.0f}, model {learning:,.0f} "
            f"({reading / learning:.0f} times)",
            flush=True,
        )


if __name__ == "__main__":
    main()
