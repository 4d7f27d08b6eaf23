! Writes to components, to allocatable arrays, and through sections with gaps.
module shapes
  type body
    real(8) :: Mass = 0
    integer :: pos(3) = 0
  end type
  type(body) :: p, bodies(2)
  integer :: NSteps = 0
  character(len=8) :: tag = 'idle'
  character(len=40) :: title = 'idle'
  integer, allocatable :: cube(:,:,:)
contains
  subroutine Fill(part)
    integer :: part(:,:)
    part(2, 1) = 42
  end subroutine
end module

program sections
  use shapes
  NSteps = 1
  p%Mass = 2
  tag = 'busy'
  title = 'busy'
  bodies(2)%pos(3) = 7
  allocate(cube(4, 3, 0:1))
  cube(2, 3, 1) = 5
  cube(4, :, :) = 1
  call Fill(cube(4, 3:1:-2, :))
end program
