from y6evac.cli import main

main()
