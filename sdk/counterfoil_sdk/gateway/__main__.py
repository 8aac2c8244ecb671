from counterfoil_sdk.gateway.cli import main

raise SystemExit(main())
