from overread.cli.main import main

main()
