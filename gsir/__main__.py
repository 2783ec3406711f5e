from gsir.cli import main

main()
