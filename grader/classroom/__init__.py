"""A class's work: collect, repair, run, judge, record, feed back, report and export."""
