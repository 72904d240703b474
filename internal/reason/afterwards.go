package reason

// ScanLost is the alert that stands in for a level 6 scan.
var ScanLost = define("scan_lost", "A request was approved at level 6, and a crash or an outage cut short the scan that follows.")
