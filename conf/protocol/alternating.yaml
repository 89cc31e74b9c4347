# One learning problem, then one test that still updates values (Lanzi and Loiacono)
episodes: {default: 1000, literal: {maze: 600}}   # learning episodes
total_steps: null               # a budget of steps to learn from; then episodes limit only if given
test_every: 1                   # learning episodes between tests
tests: 1                        # test episodes each time
frozen_tests: false             # true: tests change nothing, and ties go to the first action
max_steps: 1000                 # cap on a learning episode
max_test_steps: ${.max_steps}   # cap on a test episode
