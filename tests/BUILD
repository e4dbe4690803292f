exports_files(["pytest_main.py"])
