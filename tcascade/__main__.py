from tcascade.cli.main import run

run()
