from quadrank.cli.main import main

main()
