// The basic API of Ascend C, for the CPU model.
//
// Every call forwards to the model library, which holds the arithmetic and the checks. These
// headers include no C++ standard header, because that alone would slow each compile tenfold.
#pragma once

// A kernel's own symbols are hidden, which is how the timing model tells its code from this.
#pragma GCC visibility push(default)

#include "basic_api/language.h"

#include "basic_api/copy.h"
#include "basic_api/cube.h"
#include "basic_api/elementwise.h"
#include "basic_api/fixpipe.h"
#include "basic_api/microscaling.h"
#include "basic_api/queue.h"
#include "basic_api/rearrange.h"
#include "basic_api/reduce.h"
#include "basic_api/system.h"
#include "basic_api/workspace.h"

// The runtime defines each of these for a source that uses one of that part's names.
#ifdef PYPTO_WITH_STANDARD
#include "utils/standard.h"
#endif
#ifdef PYPTO_WITH_COORDINATES  // only for MakeShape MakeCoord Shape< Stride< Coord< Layout<
#include "utils/coordinates.h"
#endif
#ifdef PYPTO_WITH_SCALAR
#include "basic_api/scalar.h"
#endif
#ifdef PYPTO_WITH_BUFFER_POOL
#include "basic_api/buffer_pool.h"
#endif
#ifdef PYPTO_WITH_CORE_SYNC
#include "basic_api/core_sync.h"
#endif
#ifdef PYPTO_WITH_IMAGE_TO_COLUMN
#include "basic_api/image_to_column.h"
#endif
#ifdef PYPTO_WITH_SHAPED_COPY
#include "basic_api/shaped_copy.h"
#endif
#ifdef PYPTO_WITH_TENSOR_LIST
#include "basic_api/tensor_list.h"
#endif
#ifdef PYPTO_WITH_TILINGS
#include "kernel_tiling/kernel_tiling.h"
#endif
#ifdef PYPTO_WITH_MATH  // and for Exp< Ceil
#include "adv_api/math.h"
#endif
#ifdef PYPTO_WITH_NORMALIZATION
#include "adv_api/normalization.h"
#endif
#ifdef PYPTO_WITH_REDUCTION  // and for MrgSort<
#include "adv_api/reduction.h"
#endif
#ifdef PYPTO_WITH_QUANTIZATION
#include "adv_api/quantization.h"
#endif
#ifdef PYPTO_WITH_LAYOUT  // and for Fill
#include "adv_api/layout.h"
#endif
#ifdef PYPTO_WITH_FORMATS  // only for TransData< TransDataConfig
#include "adv_api/formats.h"
#endif
#ifdef PYPTO_WITH_RANDOM
#include "adv_api/random.h"
#endif
#ifdef PYPTO_WITH_REGISTERS
#include "reg_api/reg_compute.h"
#endif
// Its other names, such as CubeFormat, are global, and kernels without it declare their own.
#ifdef PYPTO_WITH_MATMUL  // only for Matmul< MatmulImpl< MatmulType< MatmulConfig
#include "adv_api/matmul.h"
#endif

#pragma GCC visibility pop
