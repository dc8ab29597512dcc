from relbranch.cli.main import main

main()
