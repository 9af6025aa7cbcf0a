from emulua.cli import main

main()
