from classifyd.cli.main import main

main(prog_name="classifyd")
