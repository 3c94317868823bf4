"""The recurrent networks in plain numpy, run over a whole episode from a blank memory, one step at a time."""

import numpy as np
from scipy import stats
from scipy.special import expit, softmax

from tests.algorithms.rig import ALPHA, GAMMA


class Networks:
    """With one hidden layer and no normaliser, from weights under their checkpoint names."""

    def __init__(self, weights, behavior):
        self.weights, self.behavior = weights, behavior

    def dense(self, name, *inputs):
        return np.hstack(inputs) @ self.weights[f"{name}/kernel"] + self.weights.get(f"{name}/bias", 0)

    def hidden(self, scope, *inputs):
        x = self.dense(f"{scope}/hidden_0", *inputs)
        return x * expit(x)

    def cell(self, scope, x, memory):
        lstm, gru = f"{scope}/rnn/basic_lstm_cell", f"{scope}/rnn/gru_cell"
        if f"{lstm}/bias" in self.weights:
            c, h = np.split(memory + np.zeros(len(self.weights[f"{lstm}/bias"]) // 2), 2)
            i, j, f, o = np.split(self.dense(lstm, x, h), 4)
            c = c * expit(f + 1) + expit(i) * np.tanh(j)
            h = np.tanh(c) * expit(o)
            return h, np.hstack([c, h])
        h = memory + np.zeros(len(self.weights[f"{gru}/candidate/bias"]))
        reset, keep = np.split(expit(self.dense(f"{gru}/gates", x, h)), 2)
        h = keep * h + (1 - keep) * np.tanh(self.dense(f"{gru}/candidate", x, reset * h))
        return h, h

    def unroll(self, scope, inputs):
        """The outputs, and the memory that went into each step."""
        outputs, memories = [], [0]
        for x in inputs:
            output, memory = self.cell(scope, x, memories[-1])
            outputs.append(output)
            memories.append(memory)
        return np.array(outputs), np.array([0 * memories[1], *memories[1:-1]])

    def policy(self, episode):
        """[T, width] for the heads to read, and each branch's [T, size] probabilities."""
        branches, inputs = (
            self.behavior.branches,
            [self.hidden("policy/main_graph_0", episode.observations[:-1])],
        )
        for index, size in enumerate(branches):
            inputs.append(np.eye(size)[[0, *episode.decided("discrete_action")[:-1, index]]])
        features, _ = self.unroll("lstm_policy", np.hstack(inputs))
        masks = np.split(episode.action_masks[:-1], np.cumsum(branches), axis=1)
        probs = [
            softmax(np.where(mask, self.dense(name, features), -np.inf), axis=1)
            for name, mask, _ in zip(("policy/dense", "policy/dense_1"), masks, branches)
        ]
        return features, probs

    def ppo_values(self, episode):
        """[T + 1] values, and the memories that went into them."""
        inputs = self.hidden("optimizer//main_graph_0", episode.observations)
        features, memories = self.unroll("optimizer//lstm_value", inputs)
        return self.dense("optimizer//extrinsic_value", features)[:, 0], memories

    def sac_values(self, episode):
        inputs = self.hidden("critic/value/encoder", episode.observations)
        features, memories = self.unroll("critic/value/lstm_value", inputs)
        return self.dense("critic/value/extrinsic_value", features)[:, 0], memories

    def q(self, name, episode, actions, history):
        """[T, S or 1] for each of the continuous `actions`, had `history` led up to it; and the memories."""
        scope = f"critic/q/{name}_encoding/"

        def encode(actions):
            return self.hidden(f"{scope}{name}_encoder", episode.observations[:-1], actions)

        _, memories = self.unroll(f"{scope}lstm_{name}", encode(history))
        features = [self.cell(f"{scope}lstm_{name}", *pair)[0] for pair in zip(encode(actions), memories)]
        return self.dense(f"{scope}extrinsic_{name}", np.array(features)), memories

    def sac_losses(self, episode, noise, real_history=True):
        """Each step's corrected losses by tag, for an episode that ends for good and a target equal to V."""
        behavior, count = self.behavior, len(episode.rewards)
        features, probs = self.policy(episode)
        values = self.sac_values(episode)[0]
        taken = fresh = np.zeros((count, 0))
        log_prob, chosen, expected = np.zeros(count), 1, 1
        if behavior.continuous:
            mean, deviation = (
                self.dense("policy/mu", features),
                np.exp(self.dense("policy/log_std", features)),
            )
            sample = mean + deviation * noise
            taken, fresh = episode.decided("continuous_action"), np.tanh(sample)
            log_prob += (stats.norm.logpdf(sample, mean, deviation) - np.log(1 - fresh**2 + 1e-6)).sum(axis=1)
        if behavior.branches:
            choices = zip(behavior.branches, episode.decided("discrete_action").T)
            chosen = np.hstack([np.eye(size)[actions] for size, actions in choices]) / len(probs)
            expected = np.hstack(probs) / len(probs)
            log_prob -= np.mean([stats.entropy(each, axis=1) for each in probs], axis=0)

        backup = episode.rewards + GAMMA * np.append(values[1:-1], 0)
        q_taken = [(self.q(q, episode, taken, taken)[0] * chosen).sum(axis=1) for q in ("q1", "q2")]
        q_fresh = np.array(
            [self.q(q, episode, fresh, taken if real_history else fresh)[0] for q in ("q1", "q2")]
        )
        soft_value = (q_fresh * expected).sum(axis=2).min(axis=0) - ALPHA * log_prob
        return {
            "Losses/Q1 Loss": 0.5 * (backup - q_taken[0]) ** 2,
            "Losses/Q2 Loss": 0.5 * (backup - q_taken[1]) ** 2,
            "losses/v": 0.5 * (values[:-1] - soft_value) ** 2,
            "Losses/Policy Loss": ALPHA * log_prob - (q_fresh.min(axis=0) * expected).sum(axis=1),
        }
