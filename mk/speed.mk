.PHONY: bench-speed
bench-speed: tools ## Measure speed and load beside redis_exporter (Linux); PARTS=peer,load,keda,backlog,deep,timings
	go run ./test/speed $(if $(PARTS),-parts=$(PARTS))
