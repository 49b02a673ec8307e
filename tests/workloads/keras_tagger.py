"""A Keras model with an embedding, a convolution and softmax cross-entropy over 200 classes.

Trains it from the same weights in each of the given ways, and prints a JSON line for each.
"""

import argparse
import hashlib
import json

import keras
import numpy as np
import tensorflow as tf

WORDS, CLASSES, BATCH, LENGTH, STEPS = 7, 200, 8, 12, 2

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("ways", nargs="+", choices=["eager", "function", "fit"])
parser.add_argument("--oracle", action="store_true", help="also compare each with the CPU")
parser.add_argument("--epsilon", type=float, help="use Adam with this epsilon, instead of SGD")
args = parser.parse_args()

keras.utils.set_random_seed(0)
random = np.random.default_rng(0)
words = random.integers(0, WORDS, (STEPS, BATCH, LENGTH), dtype=np.int32)
labels = random.integers(0, CLASSES, (STEPS, BATCH), dtype=np.int32)
loss_of = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


def build():
    model = keras.Sequential(
        [
            keras.Input((LENGTH,), dtype="int32"),
            keras.layers.Embedding(WORDS, 8, name="embedding"),
            keras.layers.Conv1D(8, 3, activation="tanh", name="convolution"),
            keras.layers.GlobalAveragePooling1D(),
            keras.layers.Dense(CLASSES, name="classifier"),
        ]
    )
    draws = np.random.default_rng(1)
    model.set_weights([draws.normal(0, 0.5, weight.shape) for weight in model.weights])
    optimizer = keras.optimizers.Adam(epsilon=args.epsilon) if args.epsilon else keras.optimizers.SGD(0.5)
    return model, optimizer


def train(way):
    model, optimizer = build()
    if way == "fit":
        model.compile(optimizer, loss_of)
        assert model.jit_compile
        model.fit(np.concatenate(words), np.concatenate(labels), BATCH, shuffle=False, verbose=0)
        return model, optimizer

    def step(x, y):
        with tf.GradientTape() as tape:
            loss = loss_of(y, model(x))
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
        return loss

    run = tf.function(step) if way == "function" else step
    for x, y in zip(words, labels, strict=True):
        float(run(x, y))  # the training step
    return model, optimizer


def state_of(model, optimizer, device):
    assert all(device in weight.value.device for weight in model.weights), f"it did not run on the {device}"
    return np.concatenate([variable.numpy().ravel() for variable in model.weights + optimizer.variables])


if args.oracle:
    with tf.device("CPU"):
        expected = state_of(*train("eager"), "CPU")
for way in args.ways:
    state = state_of(*train(way), "GPU")
    error = float(np.abs(state - expected).max()) if args.oracle else None
    digest = hashlib.sha256(state.tobytes()).hexdigest()[:16]
    print(json.dumps({"way": way, "digest": digest, "error": error}), flush=True)
