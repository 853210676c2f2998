from nodgate.cli.main import main

main()
