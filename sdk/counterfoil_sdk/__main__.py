from counterfoil_sdk.cli import main

raise SystemExit(main())
