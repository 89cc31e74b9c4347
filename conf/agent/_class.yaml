# Stands in for the file of an agent that `adaptrl.train` is given as a class
{}
