"""Linear on the last axis; flattening; view against transpose; Linear on packed data."""
