from crfocr.cli import main

main()
