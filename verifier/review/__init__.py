"""What officers do about evidence: exceptions, sign-offs, and sealing what an agent left open."""
