// libcublas.so: the matrix products, as plain loops queued on the handle's stream.
#include <algorithm>

#include "elements.h"

namespace emulator {
namespace {

enum Result {
    success,
    not_initialized,
    alloc_failed = 3,
    invalid_value = 7,
    execution_failed = 13,
};
enum Operation : int { plain, transposed, adjoint };
enum Fill : int { lower, upper, full };

struct Blas {
    static constexpr char kind[] = "cublas-handle";
    Handle stream = 0;
    void* workspace = nullptr;
    size_t workspace_size = 0;
};

Result blas_call(unsigned traits, const Work& body) {
    switch (call(traits, body)) {
        case CUDA_SUCCESS: return success;
        case CUDA_ERROR_INVALID_VALUE: return invalid_value;
        case CUDA_ERROR_OUT_OF_MEMORY: return alloc_failed;
        case CUDA_ERROR_NOT_INITIALIZED:
        case CUDA_ERROR_INVALID_CONTEXT:
        case CUDA_ERROR_INVALID_HANDLE: return not_initialized;
        default: return execution_failed;
    }
}

// op(A), which is `rows` by `columns`, for a column-major A.
template <class T>
struct Operand {
    const T* data;
    long stride;
    Operation operation;
    long rows, columns;

    void validate() const {
        require(operation >= plain && operation <= adjoint && rows >= 0 && columns >= 0);
        long height = operation == plain ? rows : columns, width = rows + columns - height;
        require(stride >= std::max(1L, height));
        if (height && width) require_elements(data, (width - 1) * stride + height, sizeof(T));
    }

    T operator()(long i, long j) const {
        if (operation == plain) return data[i + j * stride];
        return operation == adjoint ? conjugate(data[j + i * stride]) : data[j + i * stride];
    }
};

// C = alpha A B + beta C on the part of C that `fill` names. A triangle gets a real diagonal.
template <class T>
void multiply(Fill fill, T alpha, Operand<T> a, Operand<T> b, T beta, T* c, long stride) {
    long m = a.rows, n = b.columns, k = alpha == T{} ? 0 : a.columns;
    auto first_row = [&](long j) { return fill == lower ? j : 0; };
    auto end_row = [&](long j) { return fill == upper ? j + 1 : m; };
    auto make_diagonal_real = [&] {
        for (long j = 0; fill != full && j < n; ++j) c[j + j * stride] = __real__ c[j + j * stride];
    };

    if (beta != T{}) make_diagonal_real();
    for (long j = 0; j < n; ++j) {
        T* column = c + j * stride;
        for (long i = first_row(j); i < end_row(j); ++i) {
            column[i] = beta == T{} ? T{} : beta * column[i];
        }
    }
    // A goes through a packed panel, which stays in cache and makes the inner loop contiguous.
    constexpr long panel_width = 32;
    std::unique_ptr<T[]> panel(new T[m * std::min(k, panel_width)]);
    for (long start = 0; start < k; start += panel_width) {
        long width = std::min(panel_width, k - start);
        for (long p = 0; p < width; ++p) {
            for (long i = 0; i < m; ++i) panel[i + p * m] = a(i, start + p);
        }
        for (long j = 0; j < n; ++j) {
            T* __restrict column = c + j * stride;
            for (long p = 0; p < width; ++p) {
                T factor = alpha * b(start + p, j);
                for (long i = first_row(j); i < end_row(j); ++i) {
                    column[i] += panel[i + p * m] * factor;
                }
            }
        }
    }
    make_diagonal_real();
}

template <class T>
void enqueue_product(Handle handle, Fill fill, T alpha, Operand<T> a, Operand<T> b, T beta, T* c,
                     long stride) {
    Blas& blas = find<Blas>(handle);
    require_elements(blas.workspace, blas.workspace_size, 1);
    a.validate();
    b.validate();
    Operand<T>{c, stride, plain, a.rows, b.columns}.validate();
    enqueue(blas.stream, [=] { multiply(fill, alpha, a, b, beta, c, stride); });
}

template <class T>
Result gemm(Handle handle, const T* alpha, Operand<T> a, Operand<T> b, const T* beta, T* c,
            int stride) {
    return blas_call(0, [&] {
        enqueue_product(handle, full, host_scalar<T>(alpha), a, b, host_scalar<T>(beta), c, stride);
    });
}

// syrk for real types and herk for complex ones.
template <class T, class Real>
Result rank_update(Handle handle, Fill fill, const Real* alpha, Operand<T> a, const Real* beta,
                   T* c, int stride) {
    return blas_call(0, [&] {
        require(fill == lower || fill == upper);
        require(sizeof(T) == sizeof(Real) || a.operation != transposed);
        Operand<T> b{a.data, a.stride, a.operation == plain ? adjoint : plain, a.columns, a.rows};
        enqueue_product<T>(handle, fill, host_scalar<Real>(alpha), a, b, host_scalar<Real>(beta), c,
                           stride);
    });
}

}  // namespace

extern "C" {

Result cublasGetProperty(int property, int* value) {
    return blas_call(before_init, [&] { deref(value) = property == 0 ? 13 : 0; });
}

Result cublasCreate_v2(Handle* handle) {
    return blas_call(allocates, [&] {
        forbid_during_capture();
        create(handle, Blas{});
    });
}

Result cublasDestroy_v2(Handle handle) {
    return blas_call(releases, [&] {
        forbid_during_capture();
        destroy<Blas>(handle);
        synchronize_device();
    });
}

// As in cuBLAS, this forgets the workspace.
Result cublasSetStream_v2(Handle handle, Handle stream) {
    return blas_call(0, [&] {
        require_stream(stream);
        find<Blas>(handle) = {stream};
    });
}

Result cublasSetWorkspace_v2(Handle handle, void* workspace, size_t size) {
    return blas_call(0, [&] {
        Blas& blas = find<Blas>(handle);
        // cuBLAS wants 256-byte alignment, which every real allocation starts with.
        require(size == 0 || require_device(workspace, size) % 256 == 0);
        blas = {blas.stream, workspace, size};
    });
}

#define GEMM(name, T)                                                                            \
    Result name(Handle handle, Operation op_a, Operation op_b, int m, int n, int k,              \
                const T* alpha, const T* a, int lda, const T* b, int ldb, const T* beta, T* c,   \
                int ldc) {                                                                       \
        return gemm<T>(handle, alpha, {a, lda, op_a, m, k}, {b, ldb, op_b, k, n}, beta, c, ldc); \
    }
GEMM(cublasSgemm_v2, float)
GEMM(cublasDgemm_v2, double)
GEMM(cublasCgemm_v2, Complex32)
GEMM(cublasZgemm_v2, Complex64)

#define RANK_UPDATE(name, T, Real)                                                       \
    Result name(Handle handle, Fill fill, Operation op, int n, int k, const Real* alpha, \
                const T* a, int lda, const Real* beta, T* c, int ldc) {                  \
        return rank_update<T>(handle, fill, alpha, {a, lda, op, n, k}, beta, c, ldc);    \
    }
RANK_UPDATE(cublasSsyrk_v2, float, float)
RANK_UPDATE(cublasDsyrk_v2, double, double)
RANK_UPDATE(cublasCherk_v2, Complex32, float)
RANK_UPDATE(cublasZherk_v2, Complex64, double)

}  // extern "C"
}  // namespace emulator
