from adaptrl.run import main

main()
