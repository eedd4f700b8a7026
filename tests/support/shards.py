"""Small datasets in AstroNet's style, written by TensorFlow, and a model that trains on them at once."""

import numpy as np
import tensorflow as tf

from support.tools import configured

TINY = (
    *("model.architecture=linear", "model.views.global_view=null", "model.average_time_reversal=false"),
    *("training.batch_size=16", "training.optimizer.learning_rate=0.03", "evaluation.bootstrap_samples=20"),
)


def tiny(*overrides, steps=30):
    return configured(*TINY, *([f"training.num_steps={steps}"] if steps else []), *overrides, preset="fast")


def make_examples(count, seed, first_star=0):
    """Planets dip in the middle, binaries at the edges, and junk nowhere."""
    random, made = np.random.default_rng(seed), []
    for index in range(count):
        label, view = ("PC", "AFP", "NTP")[index % 3], random.normal(0, 0.2, 31)
        view[{"PC": [14, 15, 16], "AFP": [0, 1, 29, 30], "NTP": []}[label]] -= 1
        size = float(random.uniform(0, 10))
        made.append(
            {
                "local_view": view,
                "av_training_set": label,
                "kepid": first_star + index // 2,
                "size": size,
                "radius": 3 * size + 100,
            }
        )
    return made


def serialize(example):
    features = {}
    for name, value in example.items():
        if isinstance(value, str):
            features[name] = tf.train.Feature(bytes_list=tf.train.BytesList(value=[value.encode()]))
        elif isinstance(value, int):
            features[name] = tf.train.Feature(int64_list=tf.train.Int64List(value=[value]))
        else:
            features[name] = tf.train.Feature(float_list=tf.train.FloatList(value=np.ravel(value)))
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()


def write_shards(folder, **splits):
    folder.mkdir(parents=True, exist_ok=True)
    for split, examples in (
        {"train": make_examples(120, 0), "val": make_examples(45, 1, 1000)} | splits
    ).items():
        with tf.io.TFRecordWriter(str(folder / f"{split}-00000-of-00001")) as writer:
            for example in examples:
                writer.write(serialize(example))
    return folder
