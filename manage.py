#!/usr/bin/env python
from auditsite.cli import main

if __name__ == "__main__":
    main()
