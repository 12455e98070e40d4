weft_add_tests(supervise SOURCES ledger_test.cpp SEES supervise)
