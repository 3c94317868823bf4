"""Search PPO's hyperparameters with Optuna. A callback reports each trial, and ends the poor ones.

pip install optuna gymnasium
python examples/optuna_search.py --trials 20
"""

import argparse
from pathlib import Path

import optuna

import mlagents_tf

CONFIG = Path(__file__).parents[1] / "configs" / "gym" / "cartpole-ppo.yaml"
EVALUATIONS = 4
"""In each trial."""


class Pruning(mlagents_tf.Callback):
    def __init__(self, trial: optuna.Trial) -> None:
        self.trial, self.count, self.is_pruned = trial, 0, False

    def on_evaluation(
        self, run: mlagents_tf.Run, behavior: str, step: int, evaluation: mlagents_tf.Evaluation
    ) -> None:
        # By its number, since the step at which an evaluation falls differs a little between trials.
        self.count += 1
        self.trial.report(evaluation.mean_return, self.count)
        if self.trial.should_prune():
            self.is_pruned = True
            run.stop()


def objective(trial: optuna.Trial, steps: int, folder: Path) -> float:
    overrides = {
        "learning_rate": trial.suggest_float("learning_rate", 1e-5, 1e-2, log=True),
        "beta": trial.suggest_float("beta", 1e-4, 1e-1, log=True),
        "lambd": trial.suggest_float("lambd", 0.8, 0.99),
        "max_steps": steps,
        "eval_freq": max(steps // EVALUATIONS, 1),
    }
    pruning = Pruning(trial)
    result = mlagents_tf.train(
        CONFIG,
        "gym:CartPole-v1",
        run_dir=folder / f"trial-{trial.number}",
        overrides=overrides,
        seed=trial.number,
        force=True,
        callbacks=[pruning],
        raise_on_interrupt=True,  # Ctrl-C ends the study, and not just this trial.
    )
    if pruning.is_pruned:
        raise optuna.TrialPruned
    trial.set_user_attr("model", str(result.best_models["CartPole"]))
    return max(point.reward for point in result.evaluations["CartPole"])


def main() -> None:
    parser = argparse.ArgumentParser(description="Search PPO's hyperparameters on CartPole.")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--steps", type=int, default=20_000, help="of each trial")
    parser.add_argument("--out", type=Path, default=Path("results/optuna"), help="its trials are overwritten")
    arguments = parser.parse_args()

    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=0),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
    )
    study.optimize(lambda trial: objective(trial, arguments.steps, arguments.out), n_trials=arguments.trials)
    print(f"Best return {study.best_value:.1f}, with {study.best_params}")
    print(f"Its model is {study.best_trial.user_attrs['model']}")


if __name__ == "__main__":
    main()
