"""A wrapper that adds irrelevant numbers to an env's observations, as docs/auto.md measures."""

import gymnasium
import numpy as np


class Noisy(gymnasium.ObservationWrapper):
    """Each further axis is standard normal noise, drawn anew at each step."""

    def __init__(self, env, axes=12):
        super().__init__(env)
        self.axes, box = axes, env.observation_space
        low = np.pad(box.low, (0, axes), constant_values=-np.inf)
        high = np.pad(box.high, (0, axes), constant_values=np.inf)
        self.observation_space = gymnasium.spaces.Box(low, high)

    def observation(self, observation):
        return np.append(observation, self.np_random.normal(size=self.axes)).astype(np.float32)
