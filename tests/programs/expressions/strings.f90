! Strings of Fortran, which are filled up with blanks.
module state
  character(len=8) :: tag = 'idle'
  character(len=13) :: wanted = 'busy'
  character(len=80) :: line = 'busy'
  character :: grade = 'b'
end module

program strings
  use state
  tag = 'busybody'
  tag = 'busy'
  tag = ''
end program
