"""Growing neural gas as a state aggregation: the parts that GNG-Q and GNG-Q+ share."""
