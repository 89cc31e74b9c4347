# Drive an underpowered car up a hill (Sutton)
code: mountain_car
starts: gymnasium   # gymnasium: at rest near the bottom; uniform: any position and speed
