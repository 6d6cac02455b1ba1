"""Operations that a manifest cannot express, as plain functions. A manifest names one as `function = "module:name"`."""
