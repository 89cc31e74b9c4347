# One learning problem, then one test that still updates values (Lanzi and Loiacono)
episodes: {default: 1000, literal: {maze: 600}}   # learning episodes
total_steps: null               # a budget of steps to learn from; then episodes limit only if given
test_every: 1                   # learning episodes between tests
test_every_steps: null          # or steps between frozen tests; under total_steps, by default a 25th of it
tests: 1                        # test episodes each time; 0: none, and learning episodes are measured
frozen_tests: false             # true: tests change nothing, and ties go to the first action
continuing: false               # true: the cap only ends a row, and the env goes on without a reset
max_steps: 1000                 # cap on a learning episode
max_test_steps: ${.max_steps}   # cap on a test episode
