from latentmotion.cli.main import main

main()
