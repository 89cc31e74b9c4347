# One learning problem, then one test that still updates values (Lanzi and Loiacono)
episodes: {default: 1000, literal: {maze: 600}}   # learning episodes
total_steps: null               # a budget of learning steps, in place of the default `episodes`
test_every: 1                   # learning episodes between tests
test_every_steps: null          # learning steps between frozen tests, in place of test_every;
                                # null: with total_steps and frozen tests, a 25th of total_steps
tests: 1                        # episodes in each round of tests; 0: measure the learning episodes
frozen_tests: false             # true: tests change nothing, and ties go to the first action
continuing: false               # true: the env is not reset at max_steps, which only ends a log row
max_steps: 1000                 # the most steps in a learning episode
max_test_steps: ${.max_steps}   # the most steps in a test episode
