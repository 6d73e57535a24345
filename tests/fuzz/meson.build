foreach target : ['checkpoint', 'event', 'value']
  executable(target, target + '.c', dependencies: fixture_dep, link_args: '-fsanitize=fuzzer')
endforeach
