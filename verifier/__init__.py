"""Everything that reads evidence and judges it: jobs, anchors, reports, bundles, imports and reviews."""
