pausing_program = executable(
  'pausing',
  'pausing.c',
  dependencies: [program_support, libdl],
  link_depends: sim_driver,
)
test(
  'pause',
  executable('test_pause', 'test_pause.c', dependencies: [criterion, harness, cuda_headers]),
  depends: [libcgshim, pausing_program, sim_driver, fatbins],
  suite: 'behaviour',
  timeout: 300,
)

# scripts/test-clusters runs these under each launcher, and installs the MPI libraries first.
rank_programs = []
foreach name, mpi : {
  'rank_ompi': dependency('ompi', required: false, include_type: 'system'),
  'rank_mpich': dependency('mpich', required: false, include_type: 'system'),
  'rank': declare_dependency(),
}
  if mpi.found()
    rank_programs += executable(
      name,
      'rank.c',
      util_sources,
      c_args: name == 'rank' ? [] : '-DWITH_MPI',
      dependencies: [program_support, uthash, mpi],
      link_depends: sim_driver,
      build_by_default: false,
    )
  endif
endforeach
alias_target('cluster_programs', rank_programs, libcgshim_copy, sim_driver, fatbins)
