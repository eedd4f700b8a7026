from exobeam.cli import main

main()
