"""DQN (Mnih et al., "Human-level control through deep reinforcement learning") in PyTorch."""

import copy

import torch
from torch import nn

from adaptrl.extend import AgentSettings, Count, Fraction, Probability


class Dqn:
    def __init__(self, settings, space):
        self.settings, self.space, self.steps, width = settings, space, 0, settings.width
        hidden = nn.Linear(space.dims, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        self.net = nn.Sequential(*hidden, nn.Linear(width, space.actions))
        self.target = copy.deepcopy(self.net)
        self.optimiser = torch.optim.Adam(self.net.parameters(), settings.learning_rate, fused=True)
        # A row a step: state, next state, action, reward, terminal.
        self.memory = torch.zeros(settings.transitions, 2 * space.dims + 3)

    @torch.no_grad()
    def predict(self, state, values):
        values[:] = self.net(torch.tensor(4 * state - 2, dtype=torch.float32)).numpy()

    def act(self, state, learning, rng):
        exploration = max(1 - self.steps / self.settings.exploring_steps, self.settings.exploration)
        if learning and rng.random() < exploration:
            return rng.below(self.space.actions)
        self.predict(state, values := torch.zeros(self.space.actions).numpy())
        return values.argmax()

    def learn(self, state, action, reward, next_state, terminal, learning, rng):
        row = [*(4 * state - 2), *(4 * next_state - 2), action, reward, terminal]
        self.memory[self.steps % len(self.memory)] = torch.tensor(row)
        self.steps += 1
        if self.steps % self.settings.train_every:
            return 0.0
        self.target.load_state_dict(self.net.state_dict())
        return sum(self.update() for _ in range(self.settings.updates))

    def update(self):
        rows = torch.randint(min(self.steps, len(self.memory)), (self.settings.batch,))
        sizes = [self.space.dims, self.space.dims, 1, 1, 1]
        states, next_states, actions, rewards, terminal = self.memory[rows].split(sizes, dim=1)
        with torch.no_grad():
            ahead = self.target(next_states).amax(dim=1, keepdim=True)
        targets = rewards + self.settings.discount * (1 - terminal) * ahead
        loss = nn.functional.mse_loss(self.net(states).gather(1, actions.long()), targets)
        loss.backward()
        nn.utils.clip_grad_norm_(self.net.parameters(), 10.0)
        self.optimiser.step()
        self.optimiser.zero_grad()
        return loss.item()


class Settings(AgentSettings):
    width: Count
    learning_rate: Fraction
    discount: Probability
    exploration: Probability
    exploring_steps: Count
    transitions: Count
    batch: Count
    train_every: Count
    updates: Count

    def build(self, space, rng):
        return Dqn(self, space)
